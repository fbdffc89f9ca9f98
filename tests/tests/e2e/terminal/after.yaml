Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties: { QueueName: tasks, DelaySeconds: 9 }
  Notice:
    Type: AWS::SSM::Parameter
    Properties:
      Name: notice
      Type: String
      Value: |
        Dear customer,
        本日は休業です。ご迷惑をおかけして申し訳ございません。
        Goodbye.
  Worker:
    Type: AWS::IAM::Role
    Properties:
      RoleName: worker
      AssumeRolePolicyDocument:
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: [lambda.amazonaws.com, ec2.amazonaws.com] } }
      Policies:
        - PolicyName: work
          PolicyDocument:
            Statement:
              - { Effect: Allow, Action: [sqs:ReceiveMessage], Resource: !GetAtt Jobs.Arn }
  Senders:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Jobs]
      PolicyDocument:
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Principal: "*"
            Resource: !GetAtt Jobs.Arn
            Condition: { StringEquals: { aws:PrincipalOrgID: o-1234567890 } }
