//! `Fn::ForEach`.

use hotdrop_evaluate::{Enabled, expand_loops};
use hotdrop_template::parse;

use crate::support::*;

const LOOPS: &str = "
Transform: AWS::LanguageExtensions
Parameters:
  Names: { Type: CommaDelimitedList, Default: 'A,B' }
Mappings:
  Ports: { A: { Open: [80, 443] }, B: { Open: [22] } }
Conditions:
  Fn::ForEach::Flags: [Name, !Ref Names, { 'Is${Name}': !Equals [!Ref Name, A] }]
Resources:
  Fn::ForEach::Queues:
    - Name
    - !Ref Names
    - Queue${Name}:
        Type: AWS::SQS::Queue
        Condition: !Sub Is${Name}
        Properties:
          QueueName: !Sub ${AWS::StackName}-${Name}
          Fn::ForEach::Ports:
            - Port
            - !FindInMap [Ports, !Ref Name, Open]
            - Port${Port}: !Sub ['${Name}:${Port}${End}', { End: '!' }]
Outputs:
  Fn::ForEach::Blocks:
    - Block
    - [10.0.0.0/8]
    - Block&{Block}: { Value: !Ref Block }
  Fn::ForEach::Arns:
    - Name
    - [A]
    - Arn${Name}: { Value: !GetAtt [!Sub 'Queue${Name}', Arn] }
";

#[test]
fn loops_write_conditions_resources_properties_and_outputs() {
    let stack = stack(LOOPS);
    assert!(stack.unknown_macros.is_empty());
    assert_eq!(stack.resources.keys().collect::<Vec<_>>(), ["QueueA", "QueueB"]);
    assert_eq!(stack.resources["QueueB"].enabled, Enabled::No);
    let expected = value("{ QueueName: orders-A, Port80: 'A:80!', Port443: 'A:443!' }");
    assert_eq!(Some(&stack.resources["QueueA"].properties), expected.as_map());
    assert_eq!(stack.resources["QueueA"].position_of("QueueName").line, 17);
    assert_eq!(stack.outputs["Block100008"].value, "10.0.0.0/8".into());
    assert_eq!(stack.outputs["ArnA"].value.as_reference().unwrap().path, "QueueA");
}

#[test]
fn the_expanded_tree_means_the_same_and_has_no_loop() {
    let expanded = expand_loops(&parse(LOOPS).unwrap(), &context(&[])).unwrap();
    assert!(!format!("{expanded:?}").contains("ForEach"));
    let again = hotdrop_evaluate::evaluate(&expanded, &context(&[])).unwrap();
    assert_eq!(format!("{again:?}"), format!("{:?}", stack(LOOPS)));
}

#[test]
fn a_loop_that_cannot_be_foreseen_counts_as_an_unknown_macro() {
    for template in [
        LOOPS.replace(", Default: 'A,B'", ""),
        LOOPS.replace("Default: 'A,B'", "Default: 'A,B', NoEcho: true"),
        LOOPS.replace("!Sub ${AWS::StackName}-${Name}", "plain-${Name}"),
    ] {
        assert_eq!(stack(&template).unknown_macros[0].name, "Fn::ForEach");
        assert!(expand_loops(&parse(&template).unwrap(), &context(&[])).is_err());
    }
}

#[test]
fn a_key_written_twice_is_an_error() {
    assert!(error(&LOOPS.replace("'A,B'", "'A,A'")).contains("different for each item"));
}
