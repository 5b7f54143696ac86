"""The messages and service stubs of the gRPC API, generated from `proto/`. Only the stubs load gRPC."""
