module: ../../target/wasm32-wasip2/plugin/examples/durable.wasm
