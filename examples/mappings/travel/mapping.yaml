card:
  name: Travel agent
  description: Suggests and books trips.

request:
  path: /chat
  body:
    prompt: ${ $text }

resume:
  path: /chat
  body:
    prompt: ${ $text }
    confirm: ${ $memory.booking }

stop:
  method: DELETE
  path: /jobs/${ $run.job }

rules:
  - event: token
    delta: ${ .text }
  - event: step
    milestone: ${ .name }
  - event: error
    fail: ${ .trace // true }
  - event: done
    end: true
  - event: confirm
    question: Shall I book ${ .booking }?
    remember:
      booking: ${ .booking }
  - event: started
    set:
      job: ${ .job }
