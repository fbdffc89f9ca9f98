AWSTemplateFormatVersion: 2010-09-09
Description: Fans notices out from a topic. One queue gets them all, another only the urgent ones.

Resources:
  Notices:
    Type: AWS::SNS::Topic

  Archive:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  Pager:
    Type: AWS::SQS::Queue

  Delivery:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Archive, !Ref Pager]
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal: { Service: sns.amazonaws.com }
            Action: sqs:SendMessage
            Resource: [!GetAtt Archive.Arn, !GetAtt Pager.Arn]
            Condition:
              ArnEquals:
                aws:SourceArn: !Ref Notices

  ToArchive:
    Type: AWS::SNS::Subscription
    DependsOn: Delivery
    Properties:
      TopicArn: !Ref Notices
      Protocol: sqs
      Endpoint: !GetAtt Archive.Arn
      RawMessageDelivery: true

  ToPager:
    Type: AWS::SNS::Subscription
    DependsOn: Delivery
    Properties:
      TopicArn: !Ref Notices
      Protocol: sqs
      Endpoint: !GetAtt Pager.Arn
      RawMessageDelivery: true
      FilterPolicy:
        severity: [urgent]

Outputs:
  TopicArn:
    Value: !Ref Notices
  ArchiveUrl:
    Value: !Ref Archive
  PagerUrl:
    Value: !Ref Pager
