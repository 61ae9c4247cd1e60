#!/bin/sh
umask 022
host=squid
export HTTPS_PROXY="http://${host}:3128" # the site's proxy
export NO_PROXY=10.0.0.0/8
export NO_PROXY=$NO_PROXY,.svc
