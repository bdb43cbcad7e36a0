# AG-UI. Set A2A_AGENT_URL to the run endpoint. Messages and state are sent back on each
# turn, for agents that keep neither.

vars:
  path: "" # Added to A2A_AGENT_URL. Set it to / for an endpoint that ends in a slash.
  stop_path: "" # The thread's id is added. For CopilotKit: path=/run,stop_path=/stop

accepts:
  data: true
  files: [image/*, audio/*, video/*, application/pdf]

request:
  path: ${ $vars.path }
  headers: &headers
    Accept: text/event-stream
  body: &body
    threadId: ${ $session }
    runId: ${ $id }
    state: ${ $memory.state // {} }
    tools: []
    context: []
    forwardedProps: ${ $pinned }
    messages:
      - ${ $history[] }
      - id: ${ $id }
        role: user
        content: |-
          ${ if $files == [] then $content else [
               {type: "text", text: $content},
               ($files[] | {
                 type: (.media_type | split("/")[0] | if . == "application" then "document" end),
                 source: {type: (if .bytes then "data" else "url" end), value: (.bytes // .url), mimeType: .media_type}})
             ] end }

# Agents that pause with the older on_interrupt event take their answer as a command.
resume:
  path: ${ $vars.path }
  headers: *headers
  body:
    ...: *body
    messages: ${ $history }
    resume: |-
      ${ $memory.interrupts | values
         | map({interruptId: ., status: "resolved", payload: (if $data == [] then $text else $data[0] end)}) }
    forwardedProps:
      command: '${ select($memory.interrupts | not) | {resume: (if $data == [] then $text else $data[0] end)} }'
      ...: ${ $pinned }

stop:
  when: $vars.stop_path
  path: ${ $vars.stop_path }/${ $session }

event_name: ${ .type }

rules:
  # Open interrupts block a thread, so a message that does not answer them gets the question
  # again. Cancelling them instead would let some agents go on as if approved.
  - event: RUN_ERROR
    when: $memory.interrupts and ($resumes | not)
    question: ${ $memory.questions[] }
    history: ${ $history }
    end: true
    hang_up: true

  - event: RUN_ERROR
    forget: [interrupts, questions]
    fail: '${ {code, message} }'

  - event: STEP_STARTED
    milestone: ${ .stepName }

  - event: [TOOL_CALL_START, TOOL_CALL_CHUNK]
    milestone: tool.${ .toolCallName }

  - event: [TEXT_MESSAGE_START, TEXT_MESSAGE_CHUNK]
    set:
      open: ${ .messageId }
      hidden: ${ select(.role // "assistant" | . != "assistant").messageId }

  - event: [TEXT_MESSAGE_CONTENT, TEXT_MESSAGE_CHUNK]
    when: (.delta // "") != "" and (.messageId // $run.open // "") != $run.hidden
    delta: ${ if $answer != "" and .messageId and .messageId != $run.message then "\n\n" else "" end + .delta }
    set:
      message: ${ .messageId }
      messages: false

  # An agent that streams no tokens gives its answer only here. Later tokens outdate it.
  - event: MESSAGES_SNAPSHOT
    set:
      messages: ${ .messages }

  - event: STATE_SNAPSHOT
    set:
      state: ${ .snapshot | if type == "object" then del(.messages) end }

  # JSON Patch. A far index, or copies of copies, could fill all memory from a few bytes.
  - event: STATE_DELTA
    set:
      state: |-
        ${ def at($pointer): . as $state | reduce ($pointer | split("/")[1:][] | gsub("~1"; "/") | gsub("~0"; "~")) as $key
             ([]; . as $path | . + [$state | getpath($path)
               | if type != "array" then $key elif $key == "-" then length
                 elif ($key | tonumber) <= length then $key | tonumber else error("no such index") end]);
           def put($path; $value): if $path[-1] | type == "number"
             then setpath($path[:-1]; getpath($path[:-1]) | .[:$path[-1]] + [$value] + .[$path[-1]:]) else setpath($path; $value) end;
           reduce .delta[] as $patch ($run.state // $memory.state // {};
             if $patch.op == "add" then put(at($patch.path); $patch.value)
             elif $patch.op == "replace" then setpath(at($patch.path); $patch.value)
             elif $patch.op == "remove" then delpaths([at($patch.path)])
             elif $patch.op == "copy" then put(at($patch.path); getpath(at($patch.from)))
               | if tojson | length > 4194304 then error("the state is too large") end
             elif $patch.op == "move" then getpath(at($patch.from)) as $value | delpaths([at($patch.from)]) | put(at($patch.path); $value)
             end) }

  - event: CUSTOM
    when: .name == "on_interrupt"
    set:
      asked: ${ .value | (strings | fromjson?) // . // "" }

  - event: RUN_FINISHED
    fail: ${ .outcome.type | select(IN(null, "success", "interrupt") | not) }
    text: |-
      ${ $run.messages // [] | .[(map(.role == "user") | rindex(true) // -1) + 1:]
         | map(select(.role == "assistant" and (.id | IN($history[].id) | not)).content | strings | select(. != ""))
         | join("\n\n") }
    data: ${ .result }
    history: |-
      ${ $run.messages // $history + [
           (select($resumes | not) | {id: $id, role: "user", content: $content}),
           (select($answer != "") | {id: ($run.message // "\($id)-answer"), role: "assistant", content: $answer})] }
    forget: [interrupts, questions]
    remember:
      state: ${ $run.state }
      interrupts: ${ .outcome.interrupts | values | map(.id) }
    end: true

  - event: RUN_FINISHED
    when: .outcome.type == "interrupt" or $run.asked
    remember:
      questions: |-
        ${ (.outcome.interrupts | select(length > 0)) // [{}] | map(.message // (
             $run.asked // .metadata.langgraph.raw // .reason // ""
             | strings // first(objects | .question, .message, .prompt | strings) // tojson)) }
    question: ${ $memory.questions[] }
    data: ${ .outcome.interrupts[]? | select(.responseSchema) | {id, responseSchema} }
