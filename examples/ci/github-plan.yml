# Shows each pull request's plan in the job summary. OWNER/backstay is where you get backstay from.
name: Plan

on: pull_request

permissions:
  contents: read
  id-token: write

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          # A CDK app runs the pull request's code, so give this role no right to write.
          role-to-assume: ${{ vars.READER_ROLE }}
          aws-region: eu-west-1
      - uses: OWNER/backstay@v0.1.0
        with:
          command: plan
          path: infra/template.yaml
          stack-name: shop
          state: ${{ vars.BACKSTAY_STATE }}
          parameters: |
            Stage=live
