# The A2A agents that the concierge may call.
delegates:
  orders:
    url: http://127.0.0.1:8430
    description: Order inquiry, tracking and refunds
    agent_id: pedidos
    headers:
      x-api-key: {env: ORDERS_KEY}
