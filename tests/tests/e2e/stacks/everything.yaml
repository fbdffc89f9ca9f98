Description: >
  One resource of each core type. Version 2 updates, replaces, adds and removes some.
  With Named=no, every name that can be left out is.

Parameters:
  Named: {Type: String, AllowedValues: ["yes", "no"]}
  Version: {Type: Number, AllowedValues: [1, 2]}
  Fail: {Type: String, AllowedValues: ["yes", "no"]}

Conditions:
  Named: !Equals [!Ref Named, "yes"]
  First: !Equals [!Ref Version, 1]
  Second: !Not [!Condition First]
  Fail: !Equals [!Ref Fail, "yes"]

Resources:
  Metadata:
    Type: AWS::CDK::Metadata
    Properties: {Analytics: !Sub "v${Version}"}
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !If [Named, !Sub "logs${Version}", !Ref AWS::NoValue]
      RetentionInDays: !If [First, 7, 14]
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !If [Named, !Sub "table${Version}", !Ref AWS::NoValue]
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: !Sub "id${Version}", AttributeType: S}]
      KeySchema: [{AttributeName: !Sub "id${Version}", KeyType: HASH}]
  Setting:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !If [Named, setting, !Ref AWS::NoValue]
      Type: String
      Value: !Ref Table
  Bucket:
    Type: AWS::S3::Bucket
    Properties:
      BucketName: !If [Named, !Sub "files-${AWS::AccountId}", !Ref AWS::NoValue]
      CorsConfiguration:
        CorsRules: [{AllowedMethods: [GET], AllowedOrigins: [!Sub "https://v${Version}.example.com"]}]
  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Principal: {AWS: !GetAtt Role.Arn}
            Resource: !Sub ${Bucket.Arn}/*
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !If [Named, !Sub "jobs${Version}", !Ref AWS::NoValue]
      VisibilityTimeout: !If [First, 60, 90]
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Statement:
          - {Sid: !Sub "V${Version}", Effect: Allow, Action: "sqs:SendMessage", Principal: {Service: sns.amazonaws.com}}
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !If [Named, news, !Ref AWS::NoValue]
      DisplayName: !Sub "News ${Version}"
  TopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref Topic]
      PolicyDocument:
        Statement:
          - {Sid: !Sub "V${Version}", Effect: Allow, Action: "sns:Publish", Principal: {Service: events.amazonaws.com}}
  Subscription:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Ref Topic
      Protocol: sqs
      Endpoint: !GetAtt Queue.Arn
      RawMessageDelivery: !If [First, true, false]
  Bus:
    Type: AWS::Events::EventBus
    Properties: {Name: !If [Named, !Sub "bus${Version}", bus]}
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Name: !If [Named, !Sub "rule${Version}", !Ref AWS::NoValue]
      EventBusName: !Ref Bus
      EventPattern: {source: [!Sub "shop${Version}"]}
      Targets: [{Id: !Sub "topic${Version}", Arn: !Ref Topic}]
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !If [Named, !Sub "role${Version}", !Ref AWS::NoValue]
      Path: !Sub /v${Version}/
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument: {Statement: [{Effect: Allow, Action: "logs:*", Resource: !GetAtt Logs.Arn}]}
  InlinePolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: inline
      Roles: [!Ref Role]
      PolicyDocument: {Statement: [{Effect: Allow, Action: "sqs:*", Resource: !GetAtt Queue.Arn}]}
  ManagedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: !If [Named, managed, !Ref AWS::NoValue]
      Roles: [!Ref Role]
      PolicyDocument: {Statement: [{Effect: Allow, Action: "dynamodb:*", Resource: !GetAtt Table.Arn}]}
  Function:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !If [Named, worker, !Ref AWS::NoValue]
      Role: !GetAtt Role.Arn
      Runtime: python3.12
      Handler: index.handler
      Code: {ZipFile: !Sub "def handler(event, context): return ${Version}"}
  Permission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: !If [First, sns.amazonaws.com, events.amazonaws.com]
  Mapping:
    Type: AWS::Lambda::EventSourceMapping
    DependsOn: InlinePolicy
    Properties:
      FunctionName: !Ref Function
      EventSourceArn: !GetAtt Queue.Arn
      BatchSize: !Ref Version
      Enabled: false
  Removed:
    Type: AWS::SQS::Queue
    Condition: First
    Properties: {QueueName: !If [Named, removed, !Ref AWS::NoValue]}
  Added:
    Type: AWS::SNS::Topic
    Condition: Second
    Properties: {TopicName: !If [Named, added, !Ref AWS::NoValue]}
  Doomed:
    Type: AWS::SSM::Parameter
    Condition: Fail
    DependsOn: [Setting, BucketPolicy, QueuePolicy, TopicPolicy, Subscription, Rule, ManagedPolicy, Permission, Mapping]
    Properties: {Name: doomed, Type: String, Value: "1"}
