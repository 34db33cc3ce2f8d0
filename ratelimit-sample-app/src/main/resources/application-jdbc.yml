# Every policy and annotation now counts in the file bookshop.mv.db, in the folder that the sample is started from.
spring:
  autoconfigure:
    exclude: []
  datasource:
    # WRITE_DELAY=0 writes each commit to the file at once. AUTO_SERVER lets a second instance share the file.
    url: jdbc:h2:file:${bookshop.database:./bookshop};WRITE_DELAY=0;AUTO_SERVER=TRUE

ratelimit:
  store: jdbc
  jdbc:
    initialize-schema: always
