# An n8n Chat Trigger or Webhook node, streaming or not. It has not been run against n8n.
# Set A2A_AGENT_URL to the node's production URL.

request:
  body:
    action: sendMessage
    sessionId: ${ $session }
    chatInput: ${ $text }

event_name: ${ objects.type }

rules:
  # A streamed reply is NDJSON, with a begin and an end for each node that speaks.
  - event: begin
    milestone: ${ .metadata.nodeName }
    end: false
  - event: item
    delta: ${ .content }
  - event: end
    end: true
  - event: error
    fail: ${ . }

  # Otherwise it is the last node's items, or the first of them.
  - when: $event | IN("begin", "item", "end") | not
    set:
      output: ${ arrays[0] // . | .output // .text }
    text: ${ $run.output }
    end: ${ $run.output != null }
