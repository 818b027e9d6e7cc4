# A patch reaches only the listeners that it names. So this refuses a Gateway that has another.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "plangate-eg.default"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [gateway.networking.k8s.io], apiVersions: [v1], resources: [gateways], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: is-limited
      expression: request.namespace == "default" && request.name == "eg"
    # A Gateway that is being deleted must be able to lose its finalizers.
    - name: is-not-leaving
      expression: "!has(object.metadata.deletionTimestamp)"
  variables:
    - name: patched
      expression: '["tcp-80"]'
    - name: listeners
      expression: object.spec.listeners.filter(l, l.protocol in ["HTTP", "HTTPS"])
    # Envoy has one listener for each port. It is named after the port, or after the first listener on it.
    - name: unlimited
      expression: >-
        variables.listeners.filter(l,
        !("tcp-" + string(l.port) in variables.patched) &&
        !(request.namespace + "/" + request.name + "/" + variables.listeners.filter(other, other.port == l.port)[0].name in variables.patched))
  validations:
    - expression: size(variables.unlimited) == 0
      messageExpression: >-
        "plangate would not limit the listener " + variables.unlimited[0].name +
        ". First add it with plangate envoy --listener, and apply the new manifests."
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "plangate-eg.default"
spec:
  policyName: "plangate-eg.default"
  validationActions: [Deny]
