//! Packs the source text in `Code.ZipFile` as a deployment package. The same text always gives the same bytes.

use std::io::{Cursor, Write};

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use crate::native::kit::{Failure, Result};

const PYTHON_RESPONSE: &str = include_str!("cfnresponse.py");
const NODE_RESPONSE: &str = include_str!("cfn-response.js");

pub fn package(source: &str, runtime: &str, handler: &str) -> Result<Vec<u8>> {
    zip(&files(source, runtime, handler)?).map_err(|error| Failure::other(format!("cannot pack Code.ZipFile: {error}")))
}

/// The source goes where the runtime will look for the handler. Code that mentions the module for answering custom
/// resource requests gets that too.
fn files<'a>(source: &'a str, runtime: &str, handler: &str) -> Result<Vec<(String, &'a str)>> {
    let mut files = Vec::new();
    if runtime.starts_with("python") {
        let module = handler.rsplit_once('.').map_or("index", |(module, _)| module);
        files.push((format!("{}.py", module.trim_start_matches("./").replace('.', "/")), source));
        if source.contains("cfnresponse") {
            files.push(("cfnresponse.py".to_owned(), PYTHON_RESPONSE));
        }
    } else if runtime.starts_with("nodejs") {
        // In Node.js everything after the first dot of the last segment is a path within the module's exports.
        let (folder, last) = handler.split_at(handler.rfind('/').map_or(0, |slash| slash + 1));
        let module = last.split_once('.').map_or("index", |(module, _)| module);
        files.push((format!("{}{module}.js", folder.trim_start_matches("./")), source));
        if source.contains("cfn-response") {
            files.extend(
                ["cfn-response.js", "node_modules/cfn-response.js"].map(|name| (name.to_owned(), NODE_RESPONSE)),
            );
        }
    } else {
        return Err(Failure::other(format!(
            "Code.ZipFile needs a Python or Node.js Runtime, not `{runtime}`: \
             put the code in S3 and give Code.S3Bucket and Code.S3Key"
        )));
    }
    Ok(files)
}

fn zip(files: &[(String, &str)]) -> ZipResult<Vec<u8>> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::default())
        .system(System::Unix)
        .unix_permissions(0o644);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(name, options)?;
        archive.write_all(text.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(source: &str, runtime: &str, handler: &str) -> Vec<String> {
        files(source, runtime, handler).unwrap().into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn the_source_is_where_the_runtime_looks_for_the_handler() {
        assert_eq!(names("", "python3.13", "index.handler"), ["index.py"]);
        assert_eq!(names("", "python3.13", "app.orders.handle"), ["app/orders.py"]);
        assert_eq!(names("", "nodejs22.x", "index.handler"), ["index.js"]);
        assert_eq!(names("", "nodejs22.x", "src/v1.2/api.routes.get"), ["src/v1.2/api.js"]);
    }

    #[test]
    fn code_that_answers_custom_resources_gets_the_module_for_it() {
        assert_eq!(names("import cfnresponse", "python3.13", "index.f"), ["index.py", "cfnresponse.py"]);
        assert!(
            names("require('cfn-response')", "nodejs22.x", "index.f").contains(&"node_modules/cfn-response.js".into())
        );
    }

    #[test]
    fn a_package_carries_no_trace_of_when_it_was_made() {
        let bytes = package("pass", "python3.13", "index.handler").unwrap();
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let file = archive.by_name("index.py").unwrap();
        assert_eq!((file.last_modified(), file.unix_mode()), (Some(DateTime::default()), Some(0o100_644)));
    }

    #[test]
    fn a_compiled_runtime_is_refused_with_the_way_out() {
        assert!(package("", "java21", "a.B::c").unwrap_err().message.contains("Code.S3Bucket"));
    }
}
