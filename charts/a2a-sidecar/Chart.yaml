apiVersion: v2
name: a2a-sidecar
description: Templates that add a2a-sidecar to the Pods of your own chart
type: library
# A release build stamps both versions.
version: 0.0.0-dev
appVersion: dev
