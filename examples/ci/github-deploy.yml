# Deploys main. A deploy that fails, fails its check or is cancelled is rolled back.
name: Deploy

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

concurrency: deploy-shop

jobs:
  deploy:
    runs-on: ubuntu-24.04
    environment:
      name: production
      url: ${{ fromJSON(steps.deploy.outputs.outputs || '{}').Url }}
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOYER_ROLE }}
          aws-region: eu-west-1
      - id: deploy
        uses: OWNER/backstay@v0.1.0
        with:
          command: deploy
          path: infra/template.yaml
          stack-name: shop
          state: ${{ vars.BACKSTAY_STATE }}
          parameters: |
            Stage=live
          verify: curl --fail "$BACKSTAY_OUTPUT_Url"
          arguments: |
            --lock-timeout=10m
