AWSTemplateFormatVersion: 2010-09-09
Description: >-
  Takes orders from a queue, prices them, stores them in a table and announces them on a topic.
  An order that fails three times goes to a dead-letter queue.

Parameters:
  TaxPercent:
    Type: Number
    Default: 20
    MinValue: 0
    MaxValue: 100
  LogDays:
    Type: Number
    Default: 14
    AllowedValues: [1, 7, 14, 30, 90]

Resources:
  FailedOrders:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  Inbox:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt FailedOrders.Arn
        maxReceiveCount: 3

  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }

  Accepted:
    Type: AWS::SNS::Topic

  Tax:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Description: The tax on an order, in percent
      Value: !Ref TaxPercent

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogDays

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: work
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Inbox.Arn
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Orders.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref Accepted
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${Tax}
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WorkerLogs.Arn

  Worker:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      Role: !GetAtt WorkerRole.Arn
      Timeout: 30
      LoggingConfig:
        LogGroup: !Ref WorkerLogs
      Environment:
        Variables:
          TABLE: !Ref Orders
          TOPIC: !Ref Accepted
          TAX: !Ref Tax
      Code:
        ZipFile: |
          import json
          import os
          from decimal import Decimal

          import boto3

          dynamodb, sns, ssm = (boto3.client(name) for name in ("dynamodb", "sns", "ssm"))


          def handler(event, context):
              tax = Decimal(ssm.get_parameter(Name=os.environ["TAX"])["Parameter"]["Value"])
              for record in event["Records"]:
                  order = json.loads(record["body"])
                  total = round(order["cents"] * (100 + tax) / 100)
                  item = {"id": {"S": order["id"]}, "total": {"N": str(total)}}
                  dynamodb.put_item(TableName=os.environ["TABLE"], Item=item)
                  sns.publish(TopicArn=os.environ["TOPIC"], Message=json.dumps({"id": order["id"], "total": total}))
                  print(f"order {order['id']}: {total} cents")

  WorkerFeed:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt Inbox.Arn
      FunctionName: !Ref Worker
      BatchSize: 1

Outputs:
  InboxUrl:
    Description: 'Send orders here, as {"id": "a1", "cents": 1000}'
    Value: !Ref Inbox
  TableName:
    Value: !Ref Orders
  TopicArn:
    Value: !Ref Accepted
  FunctionName:
    Value: !Ref Worker
