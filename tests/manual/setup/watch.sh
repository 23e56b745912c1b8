source "$REPO/tests/manual/setup/watching.sh"

mkdir src
echo 'def handler(event, context): return "ok"' >src/index.py
cat >template.yaml <<'END'
Transform: AWS::Serverless-2016-10-31
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties: {Runtime: python3.13, Handler: index.handler, CodeUri: src, AutoPublishAlias: live}
END
hotdrop push template.yaml --target orders-dev

# The build runs in a shell of its own, so this stand-in for `sam build` has to be a program.
mkdir "$HOME/bin"
printf '#!/bin/sh\nmkdir -p .aws-sam/build && cp -r template.yaml src .aws-sam/build\n' >"$HOME/bin/sam"
chmod +x "$HOME/bin/sam"
PATH=$HOME/bin:$PATH
