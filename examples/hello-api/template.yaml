AWSTemplateFormatVersion: 2010-09-09
Description: An HTTP API that greets its callers, and counts their visits in a table.

Parameters:
  Greeting:
    Type: String
    Default: Hello

Resources:
  Visits:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: name, AttributeType: S }
      KeySchema:
        - { AttributeName: name, KeyType: HASH }

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 7

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { Service: lambda.amazonaws.com }
      Policies:
        - PolicyName: greet
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Effect: Allow
                Action: dynamodb:UpdateItem
                Resource: !GetAtt Visits.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn

  Greeter:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      Timeout: 10
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs
      Environment:
        Variables:
          GREETING: !Ref Greeting
          TABLE: !Ref Visits
      Code:
        ZipFile: |
          import json
          import os

          import boto3

          table = boto3.resource("dynamodb").Table(os.environ["TABLE"])


          def handler(event: dict, context: object) -> dict:
              name = (event.get("queryStringParameters") or {}).get("name") or "world"
              counted = table.update_item(
                  Key={"name": name},
                  UpdateExpression="ADD visits :one",
                  ExpressionAttributeValues={":one": 1},
                  ReturnValues="UPDATED_NEW",
              )
              answer = {
                  "message": f"{os.environ['GREETING']}, {name}!",
                  "visits": int(counted["Attributes"]["visits"]),
              }
              return {
                  "statusCode": 200,
                  "headers": {"content-type": "application/json"},
                  "body": json.dumps(answer) + "\n",
              }

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  Integration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Greeter.Arn
      PayloadFormatVersion: "2.0"

  Route:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /hello
      Target: !Sub integrations/${Integration}

  Stage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingBurstLimit: 20
        ThrottlingRateLimit: 10

  Permission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Greeter
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

Outputs:
  Url:
    Description: Add ?name=you to be greeted by name.
    Value: !Sub ${Api.ApiEndpoint}/hello
