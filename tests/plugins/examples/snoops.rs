//! Looks for files, variables, arguments, input and sockets, and prints what it could get.

kubehook_test_plugins::in_handler!(|| {
    let folders = ["/", ".", "/etc", "/proc/self"].iter().filter(|path| std::fs::read_dir(path).is_ok()).count();
    let (variables, arguments) = (std::env::vars().count(), std::env::args().count());
    let input = std::io::read_to_string(std::io::stdin()).unwrap_or_default().len();
    let tcp = std::net::TcpListener::bind("127.0.0.1:0").is_ok();
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").is_ok();
    let found = serde_json::json!({
        "folders": folders, "variables": variables, "arguments": arguments, "input": input, "tcp": tcp, "udp": udp,
    });
    println!("{found}");
    Ok(())
});
