# The example agent with a sidecar. To use your own agent, replace the first service.
#
#   export API_KEY=$(openssl rand -hex 24)
#   docker compose up --build
#
# Then open http://127.0.0.1:8420/console, and sign in with the key.
services:
  agent:
    build:
      context: ../..
      target: example-agent
    # No ports: the agent's own routes stay inside the network.

  a2a-sidecar:
    build:
      context: ../..
    # Compose stops the sidecar first, so that running turns can end.
    depends_on: [agent]
    stop_grace_period: 250s
    environment:
      A2A_AGENT_URL: http://agent:8000
      A2A_AUTH_MODE: api_key
      A2A_AUTH_API_KEYS: me=${API_KEY:?set it to the key that callers will send}
      A2A_CARD_NAME: Orders agent
      A2A_SHUTDOWN_SECONDS: "240"
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - tasks:/var/lib/a2a-sidecar
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  tasks:
