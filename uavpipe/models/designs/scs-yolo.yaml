layouts: {scs-yolo: yolov10n.yaml}
paper_classes: 2
parameters: {scs-yolo: 2_112_790}
parts:
  rfac2f:
    layers:
      2: {block: rfac2f.RFAC2f, channels: 32, options: {depth: 1}}
      4: {block: rfac2f.RFAC2f, channels: 64, options: {depth: 2}}
      6: {block: rfac2f.RFAC2f, channels: 128, options: {depth: 2}}
      8: {block: rfac2f.RFAC2f, channels: 256, options: {depth: 1}}
  dsa:
    layers:
      dsa: {inputs: 10, block: dsa.DynamicSimAM}
      11: {inputs: dsa}
      21: {inputs: [20, dsa]}
  dyhead:
    layers:
      23: {block: dyhead.DynamicHead}
