//! The messages of `messages.rs` in other wordings and surroundings.

use crate::events::{described, events};
use crate::support::{pipe, text};

const HEAD: &str = "Traceback (most recent call last):\n  File \"/a/m.py\", line 3, in f\n    g(x)\n";
const IN_TORCH: &str = "  File \"/v/site-packages/torch/_ops.py\", line 9, in call\n    op(x)\n";

fn recorded(name: &str) -> Vec<String> {
    events(&format!("messages/{name}"))
}

fn pasted(text: &str) -> Vec<String> {
    described(&pipe(text, &["list", "--json"]).json())
}

fn changed(name: &str, change: impl Fn(&str) -> String) -> String {
    text(&format!("messages/{name}")).lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn each_break_that_explain_prints_has_its_own_reason_and_line() {
    let events = recorded("explain-torch-2.16.log");
    assert_eq!(events.len(), 2);
    assert_eq!(events[0], "- graph_break cases.py:6 generic_jump TensorVariable()");
    assert!(events[1].starts_with("- graph_break cases.py:74 Failed to trace builtin operator: Dynamo does not"));
}

#[test]
fn any_torch_logs_format_will_do() {
    let short = regex::Regex::new(r"(?m)^DEBUG:[\w.]+:").unwrap();
    let log = text("messages/log-format-short.log");
    let limit = text("messages/limit-unprefixed.txt");
    let limit = &limit[limit.find("torch._dynamo hit").unwrap()..];
    for prefix in ["WARNING: ", "2026-01-02 10:00:00,123 - torch._dynamo - DEBUG - ", "10:00:00 "] {
        let formatted = short.replace_all(&log, prefix);
        assert_ne!(formatted, log);
        assert_eq!(pasted(&formatted), recorded("log-format-short.log"), "{prefix}");
        assert_eq!(pasted(&format!("{prefix}{limit}")), recorded("limit-unprefixed.txt"), "{prefix}");
    }
}

#[test]
fn an_exception_without_its_head_is_read_behind_a_clock() {
    for prefix in ["2026-01-02T10:00:00.1234567Z ", "12.5s\t7\t", "[rank0]:"] {
        let log = changed("headless-error.txt", |line| format!("{prefix}{line}"));
        assert_eq!(pasted(&log), recorded("headless-error.txt"), "{prefix}");
    }
}

#[test]
fn colour_codes_may_have_lost_their_escape() {
    for escape in ["", "\u{fffd}", "^["] {
        let log = changed("ipython-traceback.txt", |line| format!("{escape}[0;31m{line}{escape}[0m"));
        assert_eq!(pasted(&log), recorded("ipython-traceback.txt"), "{escape}");
    }
    let code = r#"print("\033[31m" + x + "\033[0m")"#;
    let spelled = format!("{}{IN_TORCH}KeyError: 3\n", HEAD.replace("g(x)", code));
    assert!(pipe(&spelled, &["list"]).stdout.contains(code));
}

#[test]
fn a_message_of_one_line_takes_nothing_from_a_later_one() {
    for later in ["notebook-links.txt", "log-format-short.log"] {
        let both = text("messages/guard-list.txt") + &text(&format!("messages/{later}"));
        assert_eq!(pasted(&both), [recorded("guard-list.txt"), recorded(later)].concat());
    }
}

#[test]
fn pythons_library_and_a_checkout_of_torch_are_not_the_users_code() {
    let raised_in = |file: &str| {
        pasted(&format!("{HEAD}  File \"{file}\", line 81, in run\n    op(x)\n{IN_TORCH}KeyError: 3\n")).remove(0)
    };
    for file in [
        r"C:\py\Lib\subprocess.py",
        r"C:\Python310\lib\subprocess.py",
        r"C:\miniconda3\envs\a\lib\subprocess.py",
        "/usr/lib64/python3.9/subprocess.py",
        "/src/pytorch/torch/optim/adam.py",
    ] {
        assert_eq!(raised_in(file), "- error m.py:3 KeyError: 3", "{file}");
    }
    assert_eq!(raised_in(r"C:\project\lib\net.py"), r"- error C:\project\lib\net.py:81 KeyError: 3");
}

#[test]
fn an_observed_exception_is_named() {
    let observed = "Unsupported: Observed exception:";
    assert_eq!(
        recorded("observed-torch-2.16.log"),
        [format!("- error cases.py:44 {observed} AttributeError(\"'Tensor' object has no attribute 'nope'\")")]
    );
    assert_eq!(recorded("observed-torch-2.8.log"), [format!("- error cases.py:41 {observed} ValueError")]);
}

#[test]
fn an_error_that_only_rewords_torchs_is_not_the_cause() {
    let torchs = "torch._dynamo.exc.Unsupported: Tensor.item\n\nfrom user code:\n   File \"/a/n.py\", line 5, in g\n";
    let link = "\nThe above exception was the direct cause of the following exception:\n\n";
    assert_eq!(
        pasted(&format!("{HEAD}{torchs}{link}{HEAD}RuntimeError: warm-up failed\n")),
        ["- error n.py:5 Unsupported: Tensor.item"]
    );
    let onnx = "torch.onnx._internal.exporter._errors.TorchExportError: Failed to export the model. Next steps:\n\
        - Modify the model code.\n\n## Exception summary\n\n<class 'ValueError'>: no such op\n";
    assert_eq!(pasted(&format!("{HEAD}{onnx}")), ["- error m.py:3 TorchExportError: ValueError: no such op"]);
}

#[test]
fn a_notebook_names_tritons_absence_without_its_module() {
    assert_eq!(
        pasted(
            "Cell In[2], line 2\n----> 2 net(x)\n\nTritonMissing: Cannot find triton\n\nSet TORCHDYNAMO_VERBOSE=1\n"
        ),
        ["- error Cell In[2]:2 TritonMissing: Cannot find triton"]
    );
}

#[test]
fn a_traced_scripts_error_is_placed_at_the_traced_line() {
    let failed = "The following operation failed in the TorchScript interpreter.";
    let stack = format!(
        "/v/site-packages/torch/nn/modules/linear.py(114): forward\n/a/net.py(31): forward\n{}/a/main.py(9): <module>\n\
         RuntimeError: not square\n",
        "/v/site-packages/torch/nn/modules/module.py(1): _call_impl\n".repeat(50)
    );
    let python = format!("{HEAD}RuntimeError: {failed}\nTraceback of TorchScript (most recent call last):\n{stack}");
    let libtorch = format!(
        "  what():  {failed}\nTraceback of TorchScript, serialized code (most recent call last):\n  \
         File \"code/__torch__/net.py\", line 9, in forward\n    return torch.mm(x, x)\n\n\
         Traceback of TorchScript, original code (most recent call last):\n{stack}"
    );
    for log in [python, libtorch] {
        assert_eq!(pasted(&log), ["- error net.py:31 RuntimeError: not square"], "{log}");
    }
}

#[test]
fn an_export_that_needs_a_divisible_size_is_one_error_at_the_test() {
    let log = text("messages/divisible-torch-2.16.log");
    let guard = |text: &str, line| {
        format!("I1225 10:00:00.0 7 a.py:1] eval {text} [guard added] if n:  # /a/m.py:{line} in forward\n")
    };
    assert_eq!(pasted(&log).len(), 1);
    let events = pasted(&[guard("Eq(Mod(s6, 4), 0)", 8), guard("Eq(Mod(s7, 2), 0)", 9), log].concat());
    assert!(events[0].starts_with("- error m.py:8 UserError: Constraints violated: Not all values"), "{events:?}");
}

#[test]
fn two_errors_at_one_line_stay_two_unless_the_whole_cause_is_repeated() {
    let count =
        |first: &str, second: &str| pasted(&format!("{HEAD}{IN_TORCH}{first}\n{HEAD}{IN_TORCH}{second}\n")).len();
    let devices =
        "RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and";
    assert_eq!(count(&format!("{devices} cpu"), &format!("{devices} cuda:1")), 2);
    assert_eq!(count("KeyError: 0", "RuntimeError: Tried to allocate 20.00 MiB"), 2);
    assert_eq!(count("KeyError: 0", "torch._dynamo.exc.InternalTorchDynamoError: KeyError: 0"), 1);
}

#[test]
fn an_error_goes_on_behind_the_graph_that_it_quotes() {
    let failed =
        "BackendCompilerFailed: backend='backend' raised: RuntimeError: shape '[3]' is invalid for input of size 4";
    for prefix in ["", "[rank0]: "] {
        let log = changed("quoted-graph-torch-2.8.log", |line| format!("{prefix}{line}"));
        let listed = pipe(&log, &["list", "--json"]).json();
        assert_eq!(described(&listed), [format!("- error gm.py:10 {failed}")], "{prefix}");
        assert_eq!(listed["graphs"][0]["nodes"], 4);
    }
}

#[test]
fn a_paste_may_start_within_the_first_lines_prefix() {
    for (name, message) in [("limit-reason.txt", "torch._dynamo hit"), ("item-warning.txt", "Graph break from")] {
        let log = text(&format!("messages/{name}"));
        for start in [8, log.find(".py").unwrap(), log.find(message).unwrap()] {
            assert_eq!(pasted(&log[start..]), recorded(name), "{name} from byte {start}");
        }
    }
}

#[test]
fn a_changing_prefix_does_not_hide_the_next_message() {
    let broke = |prefix: &str, line| {
        format!("{prefix} Graph break in user code at /a/m.py:{line}\n{prefix} Reason: Data-dependent jump\n")
    };
    for (prefixes, ids) in
        [(["[3/0] [__graph_breaks]", "[4/0] [__graph_breaks]"], ["3/0", "4/0"]), (["step 3 |", "step 4 |"], ["-", "-"])]
    {
        assert_eq!(
            pasted(&(broke(prefixes[0], 5) + &broke(prefixes[1], 7))),
            [(ids[0], 5), (ids[1], 7)].map(|(id, line)| format!("{id} graph_break m.py:{line} Data-dependent jump"))
        );
    }
}

#[test]
fn further_wordings_give_their_cause_and_line() {
    for (message, wanted) in [
        (
            "Backend compiler exception\n  Explanation: Backend compiler `inductor` failed with aten.item\n    \
             Original traceback:\n      File \"/a/m.py\", line 5, in f\n  Developer debug context: Backend: inductor\n    \
             Traceback:\n      File \"/a/m.py\", line 8, in f\n",
            "graph_break m.py:5 Backend compiler exception: Backend compiler `inductor` failed with aten.item",
        ),
        (
            "Graph break: skip: from user code at:\n  File \"/a/m.py\", line 5, in f\n",
            "graph_break m.py:5 the function is skipped",
        ),
        (
            "Recompiling function f in /a/m.py:2\ntriggered by the following guard failure(s):\n\
             - 0/0: n == 1 # return x + n # a/m.py:4 in f\n",
            "recompile m.py:4 n == 1",
        ),
        (
            "Recompiling function f in /a/m.py:2\ntriggered by the following guard failure(s):\n- 0/0: tag == 'a # b'\n",
            "recompile m.py:2 tag == 'a # b'",
        ),
        (
            "torch._dynamo.exc.UserError: Constraints violated!\n  1. x was inferred to be constant (6)\n",
            "error - UserError: Constraints violated: x was inferred to be constant (6)",
        ),
        (
            "torch._dynamo.exc.UserError: Consider annotating your code using torch._constrain_as_*(). It is unknown.\n",
            "error - UserError: It is unknown.",
        ),
        (
            "Unsupported    Traceback (most recent call last)\n/a/train.ipynb Cell 7 line 1\n\
             ---> 12 f(x)\n\nUnsupported: Tensor.item\n",
            "error train.ipynb Cell 7:12 Unsupported: Tensor.item",
        ),
    ] {
        assert_eq!(pasted(message), [format!("- {wanted}")]);
    }
}
