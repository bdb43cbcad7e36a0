# A Dify chat, agent or chatflow app. It has not been run against Dify.
# Give the app's key as A2A_AGENT_HEADERS='Authorization=Bearer app-...'.

request:
  path: /v1/chat-messages
  body:
    query: ${ $content }
    inputs: {}
    user: ${ $session }
    response_mode: streaming
    conversation_id: ${ $memory.conversation } # Left out until Dify has issued one.

# A form is answered in two calls: submit it, then listen to the run again. The message
# names a button, and a data part may hold the form's inputs.
accepts:
  data: true

resume:
  - path: /v1/form/human_input/${ $memory.form.token }
    body:
      action: ${ $text }
      inputs: ${ $data[0] // {} }
      user: ${ $session }
    rules:
      - set:
          task: ${ $memory.form.task }
          workflow: true
  - method: GET
    path: /v1/workflow/${ $memory.form.run }/events?user=${ $session }

stop:
  path: /v1/chat-messages/${ $run.task }/stop
  body:
    user: ${ $session }

abandon:
  path: /v1/chat-messages/${ $memory.form.task }/stop
  body:
    user: ${ $session }

event_name: ${ .event }

rules:
  - set:
      task: ${ .task_id }
    remember:
      conversation: ${ .conversation_id }

  - event: error
    fail: ${ . }

  - event: workflow_started
    set:
      workflow: true

  - event: node_started
    milestone: ${ .data.title }

  - event: agent_message
    delta: ${ .answer }
    set:
      agent: true

  # After agent_message, a message repeats the whole answer.
  - event: message
    delta: ${ select($run.agent | not) | .answer }
    text: ${ select($run.agent) | .answer }

  - event: message_replace
    text: ${ .answer }

  - event: human_input_required
    question: '${ .data.form_content // "The workflow needs input." } Answer with one of: ${ [(.data.actions // .data.user_actions)[]?.id] | join(", ") }'
    remember:
      form:
        token: ${ .data.form_token // .form_token }
        run: ${ .workflow_run_id }
        task: ${ .task_id }
    end: true
    hang_up: true

  # A chatflow can still fail after its message_end.
  - event: message_end
    end: ${ $run.workflow | not }

  - event: workflow_finished
    fail: ${ .data | select(.status | IN("failed", "stopped")) }
    end: true

  # Dify has lost the conversation. This turn fails, and the next starts afresh.
  - status: 404
    forget: conversation
