# Extensions that users put below this folder are built with it.
tq_folder(types ${CCTZ_LIBRARY})
