# The policy under which the data in this folder was written.
namespace: fixture
usage_history: 400d
prices: [{model: large, input: 2, output: 10}]
plans:
  pro: {limits: [100/month, 50/day, 1000/hour]}
  hourly: {limits: {rate: 3/hour, window: fixed, beyond: overage}}
rules:
  - {name: Chat, match: {path: /v1/chat/completions}, skip_plan: true, limits: [{rate: 0/month, beyond: credit}, 10.00/day], charge: {llm: cost}}
  - {name: text, match: {path: /v1/completions}, skip_plan: true, limits: {rate: 0/month, beyond: credit}, charge: {llm: cost}}
