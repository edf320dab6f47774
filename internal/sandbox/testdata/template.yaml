Parameters:
  Loops: {Type: String, Default: Terminate, AllowedValues: [Terminate, Allow]}
Globals:
  Function:
    Timeout: 30
    Environment:
      Variables: {QUEUE: !Ref Work}
Resources:
  ManifestBucket:
    Type: AWS::S3::Bucket
    Properties:
      VersioningConfiguration: {Status: Enabled}
      NotificationConfiguration: {EventBridgeConfiguration: {EventBridgeEnabled: true}}
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: lane, AttributeType: S}
        - {AttributeName: due, AttributeType: "N"}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema: [{AttributeName: lane, KeyType: HASH}, {AttributeName: due, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
  Work:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: work
      VisibilityTimeout: 60
      RedrivePolicy: {deadLetterTargetArn: !GetAtt Dead.Arn, maxReceiveCount: 3}
  Dead:
    Type: AWS::SQS::Queue
  Listener:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: build/listener
      Role: !GetAtt Role.Arn
      EventInvokeConfig:
        DestinationConfig: {OnFailure: {Type: SQS, Destination: !GetAtt Dead.Arn}}
      Events:
        Upload:
          Type: EventBridgeRule
          Properties:
            Pattern: {source: [aws.s3], detail: {object: {key: [{suffix: .yaml}]}}}
        Custom:
          Type: EventBridgeRule
          Properties:
            Pattern: {source: [{prefix: my.}], detail: {kind: [{anything-but: [noise]}], muted: [{exists: false}]}}
  Worker:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: build/worker
      Role: !GetAtt Role.Arn
      RecursiveLoop: !Ref Loops
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt Work.Arn
            BatchSize: 2
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}
  Task:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: build/task, Role: !GetAtt Role.Arn}
  Machine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: machine
      DefinitionUri: infra/machine.json
      DefinitionSubstitutions: {Task: !GetAtt Task.Arn}
      Role: !GetAtt Role.Arn
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: [lambda.amazonaws.com, states.amazonaws.com]}}
      Policies:
        - PolicyName: all
          PolicyDocument:
            Statement:
              - {Effect: Allow, Action: "sqs:*", Resource: [!GetAtt Work.Arn, !GetAtt Dead.Arn]}
              - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt Task.Arn}
              - {Effect: Allow, Action: s3:GetObject, Resource: !Sub "${ManifestBucket.Arn}/*"}
              - {Effect: Deny, Action: "s3:*", NotResource: !Join ["", [!GetAtt ManifestBucket.Arn, /open/*]]}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition: {ForAllValues:StringLike: {dynamodb:LeadingKeys: [mine*]}}
