# Plans merge requests, deploys the default branch, and checks drift on a schedule.
# Set these in the project's variables: BACKSTAY_ARCHIVE (the URL of a release archive for Linux),
# BACKSTAY_STATE, READER_ROLE and DEPLOYER_ROLE.
variables:
  AWS_REGION: eu-west-1
  AWS_ROLE_ARN: $READER_ROLE
  AWS_WEB_IDENTITY_TOKEN_FILE: /tmp/aws-token
  BACKSTAY_STACK_NAME: shop
  BACKSTAY_LOCK_TIMEOUT: 10m

.backstay:
  image: python:3.12-bookworm # SAM templates need Python, and CDK apps Node.js.
  id_tokens:
    AWS_TOKEN:
      aud: sts.amazonaws.com
  before_script:
    - printf '%s' "$AWS_TOKEN" > "$AWS_WEB_IDENTITY_TOKEN_FILE"
    - mkdir -p /opt/backstay
    - curl --fail --silent --show-error --location "$BACKSTAY_ARCHIVE" | tar -xz --strip-components 1 -C /opt/backstay
    - ln -sf /opt/backstay/backstay /usr/local/bin/backstay
  artifacts:
    when: always
    expose_as: backstay summary
    paths: [summary.md]

plan:
  extends: .backstay
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - backstay plan infra/template.yaml --summary summary.md

deploy:
  extends: .backstay
  stage: deploy
  resource_group: shop
  environment: production
  variables:
    AWS_ROLE_ARN: $DEPLOYER_ROLE
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - backstay deploy infra/template.yaml --summary summary.md
  after_script:
    # For a deploy that was killed or cancelled. It never undoes one that committed.
    - if [ "$CI_JOB_STATUS" != success ]; then backstay rollback --summary summary.md; fi

drift:
  extends: .backstay
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - backstay drift --summary summary.md
