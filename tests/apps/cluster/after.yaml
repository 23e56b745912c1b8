Description: The shape of an EKS cluster's stack.
Mappings:
  Ranges:
    Private: { A: 192.168.64.0/19, B: 192.168.96.0/19 }
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 192.168.0.0/16
  PublicSubnetA:
    Type: AWS::EC2::Subnet
    Properties: { VpcId: !Ref Vpc, CidrBlock: 192.168.0.0/19 }
  PublicSubnetB:
    Type: AWS::EC2::Subnet
    Properties: { VpcId: !Ref Vpc, CidrBlock: 192.168.32.0/19 }
  PrivateSubnetA:
    Type: AWS::EC2::Subnet
    Properties: { VpcId: !Ref Vpc, CidrBlock: !FindInMap [Ranges, Private, A] }
  PrivateSubnetB:
    Type: AWS::EC2::Subnet
    Properties: { VpcId: !Ref Vpc, CidrBlock: !FindInMap [Ranges, Private, B] }
  FargateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: eks-fargate-pods.amazonaws.com } }]
  ServiceRole:
    Type: AWS::IAM::Role
    Properties:
      MaxSessionDuration: 7200
      AssumeRolePolicyDocument:
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: eks.amazonaws.com } }]
  ControlPlane:
    Type: AWS::EKS::Cluster
    Properties:
      Name: cluster
      Version: "1.33"
      RoleArn: !GetAtt ServiceRole.Arn
      ResourcesVpcConfig:
        SubnetIds: [!Ref PublicSubnetA, !Ref PublicSubnetB]
Outputs:
  Vpc:
    Value: !Ref Vpc
  PrivateSubnets:
    Value: !Join [",", [!Ref PrivateSubnetA, !Ref PrivateSubnetB]]
