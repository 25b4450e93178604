# The same two events as a tld shim records, each with its time and whether it is in an interrupt.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [stdint.yaml]
    native-byte-order: little-endian
    clock-types:
      default:
        $c-type: uint32_t
    data-stream-types:
      default:
        $is-default: true
        $default-clock-type-name: default
        $features:
          event-record:
            type-id-field-type: uint16
            timestamp-field-type: uint32
        event-record-common-context-field-type:
          class: structure
          members:
            - in_interrupt: uint16
        event-record-types:
          entry:
            payload-field-type:
              class: structure
              members:
                - a: int32
                - b: int32
          exit:
            payload-field-type:
              class: structure
              members:
                - result: int32
