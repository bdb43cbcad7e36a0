# The LangGraph server, for a graph whose state has "messages". A conversation is a thread.

vars:
  assistant: agent # The graph's name in langgraph.json, or an assistant's id.

health: /ok

accepts:
  data: true
  files: [image/*]

request:
  - path: &stream /threads/${ $session }/runs/stream
    body:
      ...: &run
        assistant_id: ${ $vars.assistant }
        if_not_exists: create
        on_disconnect: cancel # For a sidecar that dies before it can make the stop call.
        stream_mode: [messages-tuple, updates, custom]
        config:
          configurable: ${ $pinned }
      input:
        messages:
          - id: ${ $id }
            role: user
            content: |-
              ${ if $files == [] then $content
                 else [{type: "text", text: $content}, ($files[] | {type: "image_url", image_url: {url}})] end }

  # If the stream closed with no "end" event, only the run itself tells how it went.
  - &confirm
    when: $run.id and ($run.status | not)
    method: GET
    path: /threads/${ $session }/runs/${ $run.id }
    rules:
      - when: .status | IN("pending", "running") | not
        fail: &failure |-
          ${ if .status != "success" and (.status != "interrupted" or ($run.asked | not)) then .status
             elif $resumes and ($run.moved | not) then "the thread had moved on from the question"
             else empty end }
        text: &answer ${ $run.said // [] | map(.text) | join("\n\n") }
        end: true

# The answer names its interrupt, so that it cannot approve a later one on the same thread.
resume:
  - path: *stream
    body:
      ...: *run
      command: |-
        ${ (if $data == [] then $text else $data[0] end) as $value
           | $memory.interrupt | objects | {resume: (if .id then {(.id): $value} else $value end)} }
  - *confirm

stop:
  path: /threads/${ $session }/runs/${ $run.id }/cancel

rules:
  - event: metadata
    set:
      id: ${ .run_id }

  - event: error
    fail: ${ . }

  - event: messages
    when: .[0].type | IN("ai", "AIMessage", "AIMessageChunk")
    set:
      piece: ${ .[0].content | if type == "array" then map(strings, (objects | select(.type == "text").text)) | join("") end // "" }
    delta: ${ if $run.piece != "" and $answer != "" and .[0].id != $run.message then "\n\n" else "" end + $run.piece }

  - event: messages
    when: .[0].type | IN("ai", "AIMessage", "AIMessageChunk") and $run.piece != ""
    set:
      message: ${ .[0].id }

  # What a graph writes to its stream is meant for callers. Its state is not.
  - event: custom
    milestone: custom
    payload: ${ . }

  - event: updates
    set:
      moved: true

  # The answer is what the nodes add to "messages". A subgraph returns the whole
  # conversation, and a router's tokens never enter it.
  - event: updates
    when: has("__interrupt__") | not
    milestone: ${ keys | map(select(startswith("__") | not)) | join(",") | select(. != "") }
    set:
      said: |-
        ${ reduce (
             .[] | arrays[], objects | objects.messages | [arrays[], objects] | map(objects)
             | .[(map(.type // .role | IN("human", "user")) | rindex(true) // -1) + 1:][]
             | select(.type // .role | IN("ai", "assistant"))
             | {id, text: (.content | if type == "array" then map(strings, (objects | select(.type == "text").text)) | join("") end)}
             | select(.text // "" | . != "")
           ) as $new ($run.said // []; map(select(.id == null or .id != $new.id)) + [$new]) }

  # Parallel interrupts are asked one at a time: the others come again after each answer.
  - event: updates
    when: has("__interrupt__") and ($run.asked | not)
    question: |-
      ${ .__interrupt__[0].value
         | if . == null then "The agent has paused. Send any message to let it go on, or cancel the task."
           else strings // first(objects | .question, .message, .prompt | strings) // tojson end }
    data: ${ .__interrupt__[0].value | objects }
    remember:
      interrupt: ${ (.__interrupt__[0] | values | {id}) // false }
    set:
      asked: true

  # It says "success" after an interrupt too, which the question outlasts.
  - event: end
    when: .status
    fail: *failure
    text: *answer
    set:
      status: ${ .status }
    end: true
