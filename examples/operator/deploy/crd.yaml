apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sharedrivers.example.wayout.dev}
spec:
  group: example.wayout.dev
  scope: Namespaced
  names: {kind: ShareDriver, plural: sharedrivers, singular: sharedriver}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: Disabled, type: string, jsonPath: '.status.conditions[?(@.type=="SharesDisabled")].status'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="SharesReady")].status'}
        - {name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].status'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: "self.metadata.name.size() <= 48"
              message: the name may have 48 characters, since it is part of the CSI driver's
          properties:
            spec:
              type: object
              required: [configMap, credentialsSecret]
              properties:
                configMap: {type: string, minLength: 1, description: A ConfigMap with the key cloud.conf.}
                credentialsSecret: {type: string, minLength: 1, description: A Secret with openrc's variables or a clouds.yaml.}
                proxySecret:
                  type: string
                  description: >-
                    A Secret with a proxy for this cloud alone: address, username, password, noProxy or ca.crt.
                    What it leaves out is the cluster's.
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
