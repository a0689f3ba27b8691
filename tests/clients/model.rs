//! A model on loopback. It records what it is sent, calls one tool, and then says "done".

use std::sync::{Arc, Mutex};
use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::Fallible;

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    /// JSON.
    pub input: String,
}

pub struct MockModel {
    pub url: String,
    turns: Arc<Mutex<Vec<String>>>,
}

/// One response, in its non-streaming form and as a stream of events.
struct ModelResponse {
    complete: Value,
    events: Vec<Value>,
}

impl MockModel {
    pub fn start(mut call: Option<ToolCall>, answer: Option<String>) -> Fallible<Self> {
        let server = Server::http("127.0.0.1:0")?;
        let model = Self { url: format!("http://{}", server.server_addr()), turns: Arc::default() };
        let turns = model.turns.clone();
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                // A request without tools is an auxiliary request, such as naming the conversation.
                let is_turn = body["tools"].as_array().is_some_and(|tools| !tools.is_empty())
                    && select_api(&request).is_some();
                if is_turn {
                    turns.lock().unwrap().push(collect_text(&body));
                }
                send_response(request, &body, call.take_if(|_| is_turn), answer.as_deref());
            }
        });
        Ok(model)
    }

    pub fn get_turns(&self) -> Vec<String> {
        self.turns.lock().unwrap().clone()
    }
}

fn collect_text(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(collect_text).collect(),
        Value::Object(fields) => fields.values().map(collect_text).collect(),
        _ => String::new(),
    }
}

fn select_api(request: &Request) -> Option<fn(Option<ToolCall>) -> ModelResponse> {
    match request.url().split('?').next()?.rsplit(['/', ':']).next()? {
        "messages" => Some(build_messages_response),
        "completions" => Some(build_chat_completion),
        "responses" => Some(build_responses_response),
        "generateContent" | "streamGenerateContent" => Some(build_gemini_response),
        _ => None,
    }
}

fn send_response(request: Request, body: &Value, call: Option<ToolCall>, reply_text: Option<&str>) {
    let is_streamed = body["stream"] == true || request.url().contains(":stream");
    let (status, kind, text) = match select_api(&request).map(|answer| answer(call)) {
        Some(answer) if is_streamed => {
            (200, "text/event-stream", format_event_stream(&answer.events))
        }
        Some(answer) => (200, "application/json", answer.complete.to_string()),
        None => (404, "application/json", "{}".into()),
    };
    let text = text.replace("\"done\"", &json!(reply_text.unwrap_or("done")).to_string());
    let kind = Header::from_bytes("Content-Type", kind).unwrap();
    // A client may disconnect from an auxiliary request when it exits.
    let _ = request.respond(Response::from_string(text).with_status_code(status).with_header(kind));
}

fn format_event_stream(events: &[Value]) -> String {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

impl ToolCall {
    fn parse_arguments(&self) -> Value {
        serde_json::from_str(&self.input).unwrap()
    }
}

/// Anthropic's Messages API.
fn build_messages_response(call: Option<ToolCall>) -> ModelResponse {
    let (id, reason, block, delta) = match &call {
        Some(call) => (
            "msg_call",
            "tool_use",
            json!({ "type": "tool_use", "id": "toolu_1", "name": call.tool, "input": call.parse_arguments() }),
            json!({ "type": "input_json_delta", "partial_json": call.input }),
        ),
        None => (
            "msg_done",
            "end_turn",
            json!({ "type": "text", "text": "done" }),
            json!({ "type": "text_delta", "text": "done" }),
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = |content: Value, reason: Option<&str>| {
        json!({ "id": id, "type": "message", "role": "assistant", "model": "mock",
                "content": content, "stop_reason": reason, "usage": usage })
    };
    let events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    ModelResponse { complete: message(json!([block]), Some(reason)), events }
}

/// OpenAI's Chat Completions API.
fn build_chat_completion(call: Option<ToolCall>) -> ModelResponse {
    let (reason, message) = match call {
        Some(call) => {
            let function = json!({ "name": call.tool, "arguments": call.input });
            let call =
                json!({ "index": 0, "id": "call_1", "type": "function", "function": function });
            ("tool_calls", json!({ "role": "assistant", "tool_calls": [call] }))
        }
        None => ("stop", json!({ "role": "assistant", "content": "done" })),
    };
    let completion = |object: &str, key: &str| {
        json!({ "id": reason, "object": object, "created": 0, "model": "mock",
                "choices": [{ "index": 0, key: message, "finish_reason": reason }],
                "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 } })
    };
    let events = vec![completion("chat.completion.chunk", "delta"), json!("[DONE]")];
    ModelResponse { complete: completion("chat.completion", "message"), events }
}

/// OpenAI's Responses API.
fn build_responses_response(call: Option<ToolCall>) -> ModelResponse {
    let item = match call {
        Some(call) => {
            json!({ "type": "function_call", "call_id": "call_1", "name": call.tool, "arguments": call.input })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] })
        }
    };
    let complete = json!({ "id": "response", "status": "completed", "output": [item] });
    let events = vec![
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": complete }),
    ];
    ModelResponse { complete, events }
}

/// Google's Gemini API.
fn build_gemini_response(call: Option<ToolCall>) -> ModelResponse {
    let part = match call {
        Some(call) => {
            json!({ "functionCall": { "name": call.tool, "args": call.parse_arguments() } })
        }
        None => json!({ "text": "done" }),
    };
    let content = json!({ "role": "model", "parts": [part] });
    let complete = json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] });
    ModelResponse { events: vec![complete.clone()], complete }
}
