# OpenAI chat completions, and the servers that copy it. Such agents keep no
# session, so each request carries the conversation. Hanging up stops the run.

vars:
  model: default
  system: "" # A system prompt, if the agent needs one.
  path: /v1/chat/completions

accepts:
  data: true
  files: [image/*]

request:
  path: ${ $vars.path }
  body:
    model: ${ $vars.model }
    stream: true
    messages:
      - '${ $vars.system | values | {role: "system", content: .} }'
      - ${ $history[] | {role, content} }
      - role: user
        content: |-
          ${ if $files == [] then $content
             else [{type: "text", text: $content}, ($files[] | {type: "image_url", image_url: {url}})] end }
    ...: ${ $pinned }

rules:
  - when: . == "[DONE]"
    end: true
    hang_up: true

  - fail: ${ .error }

  # A server that ignores "stream" sends one whole message in place of deltas.
  - delta: ${ .choices[0].delta.content }
    text: ${ .choices[0] | select(.delta == null).message.content }

  - when: .choices[0] | .delta // .message | .refusal // "" | . != ""
    delta: ${ .choices[0] | .delta // .message | .refusal }
    reject: true

  - when: .choices[0].delta.tool_calls[0].function.name
    milestone: tool.${ .choices[0].delta.tool_calls[0].function.name }

  # These leave the answer unfinished. No tools were offered, so none can be run.
  - when: .choices[0].finish_reason // "" | . != ""
    fail: ${ .choices[0].finish_reason | select(IN("length", "content_filter", "tool_calls", "function_call", "error", "abort")) }
    end: true
