apiVersion: v2
name: a2a-injector
description: A webhook that adds a2a-sidecar to Pods with the label a2a-sidecar/inject
type: application
# A release build stamps both versions.
version: 0.0.0-dev
appVersion: dev
