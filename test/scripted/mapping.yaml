# The scripted agent through a mapping, which shows it what the gateway adapter does not:
# whether a turn resumes, what is remembered, and that a question was abandoned.
request:
  path: /gateway/message
  body:
    payload:
      session_id: ${ $session }
      message: ${ $text }
      last_answer: ${ $memory.answer }

resume:
  path: /gateway/message
  body:
    payload:
      session_id: ${ $session }
      message: ${ $text }
      last_answer: ${ $memory.answer }
      resumes: true

abandon:
  path: /gateway/message
  body:
    payload:
      session_id: ${ $session }
      message: abandon

rules:
  - text: ${ .text }
    remember:
      answer: ${ .text }
  - when: ${ .metadata.a2a_state == "input-required" }
    question: true
