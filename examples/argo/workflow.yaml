# Counts three orders in parallel pods. Every step is a new process, so state tokens travel as
# parameters, and a loss in Redis fails the workflow. `argo retry` keeps the execution, while
# `argo resubmit` starts a new one, to which steps that `--memoized` skips will not have written.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: orders-
spec:
  entrypoint: main
  onExit: finish
  podMetadata:
    labels: {runvars/sidecar: runvars}
  arguments:
    parameters: [{name: image, value: "registry.example.com/runvars:0.1.0"}]
  templates:
    - name: main
      steps:
        - - {name: begin, template: begin}
        - - name: count
            template: count
            withItems: [o-1, o-2, o-3]
            arguments:
              parameters:
                - {name: order, value: "{{item}}"}
                - {name: token, value: "{{steps.begin.outputs.parameters.token}}"}
        - - name: report
            template: report
            arguments:
              # A loop's output is a JSON array, with one token for each item.
              parameters: [{name: tokens, value: "{{steps.count.outputs.parameters.token}}"}]

    - name: begin
      # Exit code 1 is a refusal, such as STATE_LOST, which another attempt would only get again.
      retryStrategy: &retries
        limit: "3"
        expression: asInt(lastRetry.exitCode) != 1
      outputs: &token
        parameters: [{name: token, valueFrom: {path: /tmp/token}}]
      script:
        image: "{{workflow.parameters.image}}"
        command: [sh, -e]
        source: |
          runvars start {{workflow.uid}} --workflow=orders --json >/tmp/reply
          python -c 'import json; print(json.load(open("/tmp/reply"))["state_token"])' >/tmp/token

    - name: count
      retryStrategy: *retries
      inputs:
        parameters: [{name: order}, {name: token}]
      outputs: *token
      script:
        image: "{{workflow.parameters.image}}"
        command: [sh, -e]
        # Parameters come in through the environment, so that the shell never runs their text.
        env:
          - {name: ORDER, value: "{{inputs.parameters.order}}"}
          - {name: TOKEN, value: "{{inputs.parameters.token}}"}
        source: |
          runvars increment {{workflow.uid}} processed --node=count --key="$ORDER" --state-token="$TOKEN" --json >/tmp/reply
          python -c 'import json; print(json.load(open("/tmp/reply"))["state_token"])' >/tmp/token

    - name: report
      retryStrategy: *retries
      inputs:
        parameters: [{name: tokens}]
      script:
        image: "{{workflow.parameters.image}}"
        command: [sh, -e]
        env: [{name: TOKENS, value: "{{inputs.parameters.tokens}}"}]
        # Redis may have lost one branch's write and kept another's, so every token is checked.
        source: |
          tokens=$(python -c 'import json, os; print(*sorted(json.loads(os.environ["TOKENS"])))')
          for token in $tokens; do
            processed=$(runvars get {{workflow.uid}} processed --state-token="$token")
          done
          echo "$processed"

    - name: finish
      retryStrategy: *retries
      script:
        image: "{{workflow.parameters.image}}"
        command: [sh, -e]
        # A paused or cancelled run keeps its variables. One that is FAILED here has succeeded on `argo retry`.
        source: |
          if [ {{workflow.status}} = Succeeded ]; then
            runvars complete {{workflow.uid}} --if-state=running --if-state=failed
          else
            runvars fail {{workflow.uid}}
          fi
