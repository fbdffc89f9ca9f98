# Fails each morning on which something has been changed by hand. Drift needs no checkout.
name: Drift

on:
  schedule:
    - cron: 17 6 * * *
  workflow_dispatch:

permissions:
  id-token: write

jobs:
  drift:
    runs-on: ubuntu-24.04
    steps:
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.READER_ROLE }}
          aws-region: eu-west-1
      - uses: OWNER/backstay@v0.1.0
        with:
          command: drift
          stack-name: shop
          state: ${{ vars.BACKSTAY_STATE }}
