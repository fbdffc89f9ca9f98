Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties: { QueueName: jobs, DelaySeconds: 5 }
  Archive:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain
    Properties: { LogGroupName: archive }
  Audit:
    Type: AWS::Logs::LogGroup
    Properties: { LogGroupName: audit }
  Notice:
    Type: AWS::SSM::Parameter
    Properties:
      Name: notice
      Type: String
      Value: |
        Dear customer,
        we are open.
        Goodbye.
  Worker:
    Type: AWS::IAM::Role
    Properties:
      RoleName: worker
      AssumeRolePolicyDocument:
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: [lambda.amazonaws.com] } }
      Policies:
        - PolicyName: work
          PolicyDocument:
            Statement:
              - { Effect: Allow, Action: [sqs:ReceiveMessage], Resource: !GetAtt Jobs.Arn }
