# The OpenAI Responses API. The agent keeps the conversation: each request names
# the response before it.

vars:
  model: ""
  agent_id: "" # For servers that choose an agent by it, such as Mastra.
  background: "false" # Only a background run has a stop call. Hanging up stops the others.
  path: /v1/responses

accepts:
  data: true
  files: [image/*, application/pdf]

request:
  path: ${ $vars.path }
  body: &body
    model: ${ $vars.model }
    agent_id: ${ $vars.agent_id }
    background: ${ $vars.background | ascii_downcase == "true" or empty }
    stream: true
    store: true
    previous_response_id: ${ $memory.response }
    input:
      - role: user
        content: |-
          ${ if $files == [] then $content else [
               {type: "input_text", text: $content},
               ($files[] |
                 if .media_type | startswith("image/") then {type: "input_image", image_url: .url, detail: "auto"}
                 elif .bytes then {type: "input_file", filename: (.name // "file.pdf"), file_data: .url}
                 else {type: "input_file", file_url: .url} end)
             ] end }
    ...: ${ $pinned }

# Only a plain yes, or the data {"approve": true}, approves.
resume:
  path: ${ $vars.path }
  body:
    ...: *body
    previous_response_id: ${ $memory.paused.response }
    input: |-
      ${ (if $data == [] then $text | test("^\\s*(y|yes|ok|approve|approved)[.!]?\\s*$"; "i")
          else $data[0] | (objects.approve // .) == true end) as $approve
         | $memory.paused.approvals | map({type: "mcp_approval_response", approval_request_id: ., $approve}) }

stop:
  when: $vars.background | ascii_downcase == "true"
  path: ${ $vars.path }/${ $run.response }/cancel

# A server that ignores "stream" sends just the response.
event_name: ${ if . == "[DONE]" then . elif .object == "response" then "response.completed" else .type end }

rules:
  - event: "[DONE]"
    hang_up: true

  - event: error
    fail: ${ . }

  - event: response.created
    set:
      response: ${ .response.id }

  - event: response.output_item.added
    when: .item.type != "message"
    milestone: ${ [.item.type, .item.name | strings] | join(".") }

  - event: [response.output_text.delta, response.refusal.delta]
    delta: ${ if $answer != "" and .item_id != $run.item then "\n\n" else "" end + .delta }
    set:
      item: ${ .item_id }

  # The status decides, not the event's name: response.completed can close a broken answer.
  - event: &closing [response.completed, response.incomplete, response.failed, response.cancelled]
    set:
      last: ${ .response // . }
      approvals: ${ [(.response // .).output[]? | select(.type == "mcp_approval_request")] }
    fail: ${ $run.last | select(.status != "completed" or .output[-1].type == "function_call") | {status, error, incomplete_details} }
    text: ${ [$run.last.output[]? | select(.type == "message") | [.content[] | .text // .refusal] | add | values] | join("\n\n") }
    reject: ${ any($run.last.output[]?.content[]?; .type == "refusal") }
    end: true

  # A response that awaits approval can be followed only by the answer to it.
  - event: *closing
    when: $run.approvals != []
    question: ${ $run.approvals[] | "May the agent call \(.name) on \(.server_label) with \(.arguments)? Answer yes or no." }
    remember:
      paused:
        response: ${ $run.last.id }
        approvals: ${ $run.approvals | map(.id) }

  - event: *closing
    when: $run.approvals == []
    forget: paused
    remember:
      response: ${ $run.last.id }

  # The server has lost the conversation. This turn fails, and the next starts afresh.
  - status: [400, 404]
    when: $raw | test("previous.response"; "i")
    forget: response
