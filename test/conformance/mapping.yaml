# Serves the scripted agent beside this file to the A2A test kit; see docs/conformance.md.

card:
  name: Conformance agent
  description: Plays the scenario that a message's id names.
  skills:
    - id: scenarios
      description: Completes, pauses, rejects, streams, and returns files and data.

health: /healthz

accepts:
  data: true
  files: [text/plain, image/*]

request:
  path: /play
  body:
    scenario: ${ $message.messageId }

rules:
  - milestone: ${ .step }
    delta: ${ .token }
    data: ${ .data }
    file: ${ .file }
    message: ${ .remark }
    question: ${ .question }
    reject: ${ .refusal }
    end: ${ .done }
