# A first answer at the field's edge: no second looks, and no video.

looks:
  recheck: false
video:
  enabled: false
