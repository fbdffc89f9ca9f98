//! A small HTTP/1.1 server on loopback, for doubles and the proxy. Each connection has a thread, so a handler may block.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

/// Names are in lower case.
pub type Headers = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// One field of a form-encoded body, as the query protocol sends it.
    pub fn form(&self, name: &str) -> Option<String> {
        let text = self.text().replace('+', " ");
        let value = text.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    /// Sends this request to another server, as if it had been addressed there.
    pub fn send(&self, address: &str) -> io::Result<Response> {
        let mut headers = self.headers.clone();
        // The emulator checks the signature of a presigned URL, which covers the host.
        if !self.target.contains("X-Amz-Signature=") {
            headers.retain(|(name, _)| name != "host");
            headers.push(("host".into(), address.into()));
        }
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(&message(&format!("{} {} HTTP/1.1", self.method, self.target), &headers, &self.body))?;
        let mut reader = BufReader::new(stream);
        let (line, headers) = read_head(&mut reader)?;
        let status = line.split(' ').nth(1).and_then(|code| code.parse().ok()).ok_or(io::ErrorKind::InvalidData)?;
        let empty = self.method == "HEAD" || status == 204 || status == 304;
        let body = if empty { Vec::new() } else { read_body(&mut reader, &headers)? };
        Ok(Response { status, headers, body })
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![("content-type".into(), content_type.into())], body: body.into() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/x-amz-json-1.0", body.to_string())
    }

    /// An error as the JSON and REST-JSON protocols spell it.
    pub fn json_error(status: u16, code: &str, message: &str) -> Self {
        let mut response = Self::json(status, &json!({"__type": code, "Message": message}));
        response.headers.push(("x-amzn-errortype".into(), code.into()));
        response
    }

    /// An error as the query protocol spells it.
    pub fn query_error(status: u16, code: &str, message: &str) -> Self {
        let error = format!("<Type>Sender</Type><Code>{code}</Code><Message>{}</Message>", escape_xml(message));
        Self::new(status, "text/xml", format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"))
    }
}

pub fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Listens until it is dropped.
pub struct Server {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// A handler that returns `None` closes the connection without a reply.
    pub fn start(handler: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let server = Self { address: listener.local_addr().expect("a bound socket"), stopped: Arc::default() };
        let (handler, stopped) = (Arc::new(handler), server.stopped.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let handler = handler.clone();
                thread::spawn(move || converse(&stream, &*handler));
            }
        });
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        drop(TcpStream::connect(self.address));
    }
}

fn converse(mut stream: &TcpStream, handler: &dyn Fn(&Request) -> Option<Response>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let (line, headers) = read_head(&mut reader)?;
        if header(&headers, "expect").is_some() {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let body = read_body(&mut reader, &headers)?;
        let mut words = line.split(' ').map(str::to_owned);
        let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let Some(response) = handler(&Request { method, target, headers, body }) else { return Ok(()) };
        stream.write_all(&message(&format!("HTTP/1.1 {} -", response.status), &response.headers, &response.body))?;
    }
}

fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn message(first_line: &str, headers: &Headers, body: &[u8]) -> Vec<u8> {
    let mut lines = vec![first_line.to_owned()];
    let kept = headers.iter().filter(|(name, _)| !["connection", "expect", "transfer-encoding"].contains(&&**name));
    lines.extend(kept.map(|(name, value)| format!("{name}: {value}")));
    // The reply to a HEAD request states a length of its own.
    if header(headers, "content-length").is_none() {
        lines.push(format!("content-length: {}", body.len()));
    }
    [lines.join("\r\n").as_bytes(), b"\r\n\r\n", body].concat()
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if reader.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(line.trim_end().to_owned())
}

fn read_head(reader: &mut impl BufRead) -> io::Result<(String, Headers)> {
    Ok((read_line(reader)?, read_headers(reader)?))
}

fn read_headers(reader: &mut impl BufRead) -> io::Result<Headers> {
    let mut headers = Headers::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    Ok(headers)
}

fn read_body(reader: &mut impl BufRead, headers: &Headers) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if header(headers, "transfer-encoding").is_none() {
        let length = header(headers, "content-length").map_or(Ok(0), str::parse).map_err(io::Error::other)?;
        if reader.take(length).read_to_end(&mut body)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        return Ok(body);
    }
    loop {
        let length = u64::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)?;
        if length == 0 {
            return read_headers(reader).map(|_trailers| body);
        }
        reader.by_ref().take(length).read_to_end(&mut body)?;
        read_line(reader)?;
    }
}
