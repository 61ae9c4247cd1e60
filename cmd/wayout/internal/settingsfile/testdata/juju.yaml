apt-http-proxy:
  value: http://apt-cache:8000
  source: model
http-proxy:
  value: ""
  source: default
https-proxy:
  value: ""
  source: default
juju-http-proxy:
  value: ""
  source: default
juju-https-proxy:
  value: http://squid:3128
  source: model
juju-no-proxy:
  value: 10.0.0.0/8,.svc
  source: model
logging-config:
  value: <root>=INFO
  source: model
no-proxy:
  value: 127.0.0.1,localhost,::1
  source: default
