# Extensions that users put below this folder are built with it. Each source is compiled alone, so that their private
# names cannot clash with ours.
tq_folder(types ${CCTZ_LIBRARY})
set_target_properties(tq_types PROPERTIES UNITY_BUILD OFF)
