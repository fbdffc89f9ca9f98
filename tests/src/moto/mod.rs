//! moto, the second emulator. It is stricter than the first about EC2, IAM and RDS.

use std::process::Stdio;

use backstay_local::python::Program;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::lab::cache_dir;

const MOTO: Program = Program { name: "moto", requirements: include_str!("requirements.txt") };

/// The endpoint of the server that all tests of this process share. It ends when this process does.
pub async fn endpoint() -> &'static str {
    static SERVER: OnceCell<(String, std::os::fd::OwnedFd)> = OnceCell::const_new();
    let start = async || {
        let python = MOTO.python(&cache_dir().join("moto"), &|_| {}).await.unwrap_or_else(|error| panic!("{error}"));
        let mut command = Command::new(python);
        command.args(["-I", "-c", include_str!("serve.py")]).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("moto's Python runs");
        let mut lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        let port = lines.next_line().await.expect("a pipe").expect("moto prints its port");
        (format!("http://127.0.0.1:{port}"), child.stdin.take().expect("a pipe").into_owned_fd().expect("a pipe"))
    };
    &SERVER.get_or_init(start).await.0
}
