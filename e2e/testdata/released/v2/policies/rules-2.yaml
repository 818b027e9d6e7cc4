anonymous: free
plans:
  free: {limits: 1000/min}
rules:
  - name: rows
    match: {path: /search, when: "!('cursor' in query)"}
    limits: 10000/min
    charge: "cel:int(query[?'rows'].orValue('20'))"    # ?rows=500 costs 500
