# POST a question, and read one field of the reply.
request:
  path: /ask
  body:
    question: ${ $text }
rules:
  - text: ${ .answer }
