# yaml-language-server: $schema=plangate.schema.json
anonymous: free
plans:
  free: {limits: 1000/min}
