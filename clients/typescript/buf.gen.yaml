version: v2
clean: true
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/gen
    strategy: all
    opt:
      - annotateFilesWithVersion=false
      - exportCommonSymbols=false
      - forceLong=number
      - importSuffix=.js
      - outputJsonMethods=false
      - outputPartialMethods=false
      - outputServices=grpc-js
      - removeEnumPrefix=true
      - unrecognizedEnum=false
      - useDate=true
      - useOptionals=messages
