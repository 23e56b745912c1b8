//! From an intrinsic function's name and argument to its value.

use hotdrop_template::Node;

use crate::{
    Error, Function, Value, Wanted,
    evaluator::Evaluator,
    syntax::{arguments, malformed_argument},
};

impl Evaluator<'_> {
    pub(crate) fn intrinsic(&mut self, name: &str, argument: &Node) -> Result<Value, Error> {
        match name {
            "Ref" => self.reference(argument),
            "Fn::GetAtt" => self.get_att(argument),
            "Fn::Sub" => self.substitute(argument),
            "Fn::If" => self.choose(argument, Self::value),
            "Fn::FindInMap" => self.find_in_map(argument),
            "Fn::GetStackOutput" => self.stack_output(argument),
            "Fn::GetAZs" => self.availability_zones(argument),
            "Fn::Select" => self.select(argument),
            "Fn::Base64" => self.unary(Function::Base64, argument),
            "Fn::ImportValue" => self.unary(Function::ImportValue, argument),
            "Fn::Join" => {
                let expected = "a list of a delimiter and a list";
                self.fixed::<2>(Function::Join, name, expected, argument)
            }
            "Fn::Split" => {
                let expected = "a list of a delimiter and text";
                self.fixed::<2>(Function::Split, name, expected, argument)
            }
            "Fn::Cidr" => self.cidr(argument),
            "Fn::Length" => self.length(argument),
            "Fn::ToJsonString" => {
                self.require_language_extensions(name, argument.at)?;
                self.json(argument)
            }
            _ if self.in_condition => self.condition_function(name, argument),
            _ => self.unknown_function(name, argument),
        }
    }

    /// Evaluates a function that hotdrop does not know, but CloudFormation may. Its argument is
    /// still evaluated, so that a change to the argument is noticed.
    pub(crate) fn unknown_function(&mut self, name: &str, argument: &Node) -> Result<Value, Error> {
        if name.starts_with("Fn::ForEach") {
            self.require_language_extensions("Fn::ForEach", argument.at)?;
        }
        Ok(Value::opaque(name, self.forgivingly(|this| this.value(argument))?))
    }

    fn unary(&mut self, function: Function, argument: &Node) -> Result<Value, Error> {
        let value = self.value(argument)?;
        self.call(function, vec![value], argument.at)
    }

    pub(crate) fn fixed<const N: usize>(
        &mut self,
        function: Function,
        name: &str,
        expected: &'static str,
        argument: &Node,
    ) -> Result<Value, Error> {
        let values = self.values(arguments::<N>(name, expected, argument)?)?;
        self.call(function, values, argument.at)
    }

    fn cidr(&mut self, argument: &Node) -> Result<Value, Error> {
        // CloudFormation also takes it without the number of bits.
        let nodes = argument.as_list().filter(|nodes| matches!(nodes.len(), 2 | 3));
        let expected = "a list of a block, a count and a number of bits";
        let nodes = nodes.ok_or_else(|| malformed_argument("Fn::Cidr", expected, argument))?;
        let values = self.values(nodes)?;
        self.call(Function::Cidr, values, argument.at)
    }

    fn select(&mut self, argument: &Node) -> Result<Value, Error> {
        let [index, list] = arguments("Fn::Select", "a list of an index and a list", argument)?;
        let values = vec![self.value(index)?, self.list_with_gaps(list)?];
        self.call(Function::Select, values, argument.at)
    }

    fn length(&mut self, argument: &Node) -> Result<Value, Error> {
        self.require_language_extensions("Fn::Length", argument.at)?;
        let list = self.list_with_gaps(argument)?;
        self.call(Function::Length, vec![list], argument.at)
    }

    /// Keeps absent members, for the functions that count positions.
    fn list_with_gaps(&mut self, list: &Node) -> Result<Value, Error> {
        match list.as_list() {
            Some(members) => self.values(members).map(Value::List),
            None => self.value(list),
        }
    }

    fn availability_zones(&mut self, argument: &Node) -> Result<Value, Error> {
        let mut region = self.value(argument)?;
        if region.as_str() == Some("") {
            region = self.region();
        }
        self.call(Function::GetAzs, vec![region], argument.at)
    }

    fn stack_output(&mut self, argument: &Node) -> Result<Value, Error> {
        let mut request = match self.value(argument)? {
            Value::Map(request) => request,
            other => return Ok(Value::opaque("Fn::GetStackOutput", other)),
        };
        if request.get("Region") == Some(&self.region()) {
            request.remove("Region");
        }
        let (Some(stack), Some(output)) = (request.get("StackName"), request.get("OutputName"))
        else {
            let expected = "a map with `StackName` and `OutputName`";
            return Err(malformed_argument("Fn::GetStackOutput", expected, argument));
        };
        let is_local = request.len() == 2;
        if is_local
            && let (Some(stack_name), Some(output_name)) = (stack.as_str(), output.as_str())
            && let Some(found) = self
                .input(Wanted::StackOutput { stack: stack_name.into(), output: output_name.into() })
        {
            let secret = stack.is_secret() || output.is_secret();
            return Ok(self.budget.copy(found, argument.at)?.secret_if(secret));
        }
        self.call(Function::GetStackOutput, vec![Value::Map(request)], argument.at)
    }
}
