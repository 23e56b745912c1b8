Description: The shape of an EKS cluster's stack.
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
  ServiceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: eks.amazonaws.com } }]
  ControlPlane:
    Type: AWS::EKS::Cluster
    Properties:
      Name: cluster
      Version: "1.31"
      RoleArn: !GetAtt ServiceRole.Arn
      ResourcesVpcConfig:
        SubnetIds: [!Ref PublicSubnetA, !Ref PublicSubnetB]
Outputs:
  Vpc:
    Value: !Ref Vpc
