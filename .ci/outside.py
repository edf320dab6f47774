"""Checks the template with AWS's SAM translator, and runs the state machine in moto. Neither uses the network."""

import json
import os
import sys
import time
import traceback
from pathlib import Path
from unittest import mock

import boto3
from moto import mock_aws
from moto.awslambda_simple.models import LambdaSimpleBackend
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).parent.parent


def translate():
    """Returns the state machine's substitutions, as CloudFormation would get them."""
    template = yaml_parse((ROOT / "template.yaml").read_text())
    for name, resource in template["Resources"].items():
        for field in {"CodeUri", "DefinitionUri"} & resource.get("Properties", {}).keys():
            resource["Properties"][field] = f"s3://artifacts/{name}"  # As `sam package` leaves it.
    resources = Translator({}, Parser()).translate(template, {})["Resources"].values()

    def made(kind):
        return [one["Properties"] for one in resources if one["Type"] == kind]

    assert not [one for one in resources if one["Type"].startswith("AWS::Serverless")]
    functions = made("AWS::Lambda::Function")
    assert len(functions) == len(list(ROOT.glob("functions/*/main.go"))), functions
    for function in functions:
        assert (function["Runtime"], function["Handler"]) == ("provided.al2023", "bootstrap"), function
    # The engine assumes that no step outlives a minute.
    assert [one["Timeout"] for one in functions if one["Code"]["S3Key"] in ("Reconcile", "Poll")] == [60, 60]
    for source in made("AWS::Lambda::EventSourceMapping"):
        assert source["FunctionResponseTypes"] == ["ReportBatchItemFailures"], source
    permitted = [permission["SourceArn"]["Fn::GetAtt"][0] for permission in made("AWS::Lambda::Permission")]
    assert len(set(permitted)) == len(made("AWS::Events::Rule")) > 0, permitted
    [machine] = made("AWS::StepFunctions::StateMachine")
    print(f"the SAM translator makes {len(resources)} resources of template.yaml")
    return machine["DefinitionSubstitutions"]


def run_state_machine(substitutions):
    """Its function fails once, asks for two more polls, and is then done."""
    [path] = ROOT.glob("infra/*.asl.json")
    [name] = substitutions
    role = boto3.client("iam").create_role(RoleName="any", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    function = boto3.client("lambda").create_function(
        FunctionName="poll", Runtime="provided.al2023", Handler="bootstrap", Role=role, Code={"ZipFile": b"unused"}
    )["FunctionArn"]
    given = []

    def poll(_backend, _name, _qualifier, body, _headers, response_headers):
        given.append(json.loads(body))
        if len(given) == 1:
            response_headers["x-amz-function-error"] = "Unhandled"
            return b'{"errorType": "errorString", "errorMessage": "throttled"}'
        polls = given[-1]["polls"] + 1
        return json.dumps(given[-1] | {"polls": polls, "done": polls == 3}).encode()

    states, first = boto3.client("stepfunctions"), json.loads((ROOT / "events/poll.json").read_text())
    definition = path.read_text().replace("${" + name + "}", function)
    machine = states.create_state_machine(name="poll", definition=definition, roleArn=role)["stateMachineArn"]
    with mock.patch.object(LambdaSimpleBackend, "invoke", poll):
        arn = states.start_execution(stateMachineArn=machine, input=json.dumps(first))["executionArn"]
        deadline = time.monotonic() + 120
        while (execution := states.describe_execution(executionArn=arn))["status"] == "RUNNING" and time.monotonic() < deadline:
            time.sleep(0.2)
    history = states.get_execution_history(executionArn=arn)["events"]
    assert execution["status"] == "SUCCEEDED", history
    assert given == [first | {"polls": polls} for polls in (0, 0, 1, 2)], given
    waits = [event["id"] for event in history if event["type"] == "WaitStateEntered"]
    assert len(waits) == 3, history
    # An execution hands over after 1,000 polls, and may have 25,000 events.
    assert (waits[2] - waits[1]) * 1000 < 25000
    print(f"moto runs {path.name}: a failed poll is retried, and a poll takes {waits[2] - waits[1]} history events")


for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
with mock_aws(config={"stepfunctions": {"execute_state_machine": True}, "lambda": {"use_docker": False}}):
    try:
        run_state_machine(translate())
    except Exception:
        traceback.print_exc()
        sys.stdout.flush()
        os._exit(1)  # An execution's thread must not outlive the mock.
