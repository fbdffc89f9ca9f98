AWSTemplateFormatVersion: 2010-09-09
Description: Settings that differ by stage. Deploy it, then see what `-p Stage=live` would change.

Parameters:
  Stage:
    Type: String
    Default: test
    AllowedValues: [test, live]

Mappings:
  ByStage:
    test: { LogLevel: debug, LogDays: 1 }
    live: { LogLevel: warning, LogDays: 90 }

Conditions:
  IsLive: !Equals [!Ref Stage, live]

Resources:
  LogLevel:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !Sub /${AWS::StackName}/log-level
      Type: String
      Value: !FindInMap [ByStage, !Ref Stage, LogLevel]

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !FindInMap [ByStage, !Ref Stage, LogDays]

  Alerts:
    Type: AWS::SNS::Topic
    Condition: IsLive

Outputs:
  LogLevel:
    Value: !GetAtt LogLevel.Value
  AlertsArn:
    Condition: IsLive
    Value: !Ref Alerts
