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
            - {rule: "self.metadata.name == 'default'", message: "there is one ShareDriver, and its name is default"}
          properties:
            spec:
              type: object
              required: [configMap, credentialsSecret]
              properties:
                configMap: {type: string, minLength: 1, description: A ConfigMap with the key cloud.conf.}
                credentialsSecret: {type: string, minLength: 1, description: A Secret with openrc's variables or a clouds.yaml.}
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
