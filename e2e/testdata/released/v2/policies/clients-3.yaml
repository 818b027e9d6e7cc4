cors:
  origins: [https://app.example.com, "https://*.example.org"]
  credentials: true
plans:
  pro: {limits: 60/min}
