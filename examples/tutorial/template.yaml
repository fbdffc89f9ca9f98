AWSTemplateFormatVersion: 2010-09-09
Description: A queue, a setting that tells workers where it is, and their log. See docs/start/tutorial.md.

Parameters:
  QueueName:
    Type: String
    Default: jobs
  Delay:
    Type: Number
    Default: 0
  LogDays:
    Type: Number
    Default: 7

Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Ref QueueName
      DelaySeconds: !Ref Delay

  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Name: /tutorial/queue
      Type: String
      Value: !Ref Jobs

  Logs:
    Type: AWS::Logs::LogGroup
    DependsOn: Address
    Properties:
      RetentionInDays: !Ref LogDays

Outputs:
  QueueUrl:
    Value: !Ref Jobs
