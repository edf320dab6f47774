AWSTemplateFormatVersion: "2010-09-09"
Description: A queue of orders, and one for those that fail

Parameters:
  VisibilityTimeout:
    Type: Number
    Default: 30

Resources:
  Failed:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-failed
      MessageRetentionPeriod: 1209600
  Incoming:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-incoming
      VisibilityTimeout: !Ref VisibilityTimeout
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt Failed.Arn
        maxReceiveCount: 5

Outputs:
  QueueUrl:
    Value: !Ref Incoming
