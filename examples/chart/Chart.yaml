apiVersion: v2
name: orders
description: The example agent, with the sidecar from the library chart
version: 0.1.0
dependencies:
  - name: a2a-sidecar
    version: ">=0.0.0-0"
    repository: file://../../charts/a2a-sidecar
